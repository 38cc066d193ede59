<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>clients</groupId>
  <artifactId>java-client</artifactId>
  <version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.storm</groupId><artifactId>storm-client</artifactId><version>2.8.3</version></dependency>
    <!-- Storm's own storm.py, which the components import. -->
    <dependency><groupId>org.apache.storm</groupId><artifactId>multilang-python</artifactId><version>2.8.3</version></dependency>
  </dependencies>
</project>
